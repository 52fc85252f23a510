"""The importance chart, as a pure function from bars to SVG text."""
