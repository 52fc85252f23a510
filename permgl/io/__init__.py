"""From a user's table and model files to a `Problem`.

`tables` reads a file, by the reader that `formats` names, into a frame whose text is untouched.
`rows`, `missing` and the `columns` modules then say what that text means, and `problems` joins
the steps.
"""
