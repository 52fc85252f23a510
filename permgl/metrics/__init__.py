"""Vectorised forms of scikit-learn's metrics, which score the predictions of many shuffles at once.
`registry.build` finds one from a scorer or its name.
"""
