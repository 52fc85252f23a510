"""Works out what to draw at each moment of a finished run, as plain arrays, values and words.

Nothing here loads a window or a GL library, or reads a clock.
"""
