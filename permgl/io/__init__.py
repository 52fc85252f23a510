"""Reading a user's table and model files into a `Problem`.

`table_files` picks a reader by the file's format, and gets a frame whose text is untouched.
`text_columns`, `missing` and `target_rows` then work out what that text means. `problems` joins
the steps, and ends in `saved_problem` if there is a saved model and `default_problem` if not.
"""
