"""Works out what the shuffle animation shows at each moment, as plain arrays, values and text.

Nothing here loads a window or a GL library, or reads a clock.
"""
