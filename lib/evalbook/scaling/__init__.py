"""Curves of score against a resource: fits, forecasts and comparisons. Names load on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "comparison": ["Comparison", "compare_curves"],
        "curves": ["Curve", "fit_curve"],
        "joint": ["JointLaw", "fit_joint"],
        "ladder": ["about", "amount", "short"],
        "plots": ["budget_axis", "plot_forecasts", "plot_frontier"],
        "splits": ["nested_subsets"],
    },
)
