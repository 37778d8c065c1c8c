"""Find test items in training data. Names load on first use, so that the study file stays cheap to read."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "indirect": ["ReleaseEffect", "TwinTest", "release_effect", "twin_test"],
        "membership": ["order_test", "membership_scores", "blind_scores", "separation"],
        "neighbours": ["Duplicates", "duplicates"],
        "plots": ["plot_image_pairs"],
        "scanning": ["Scan", "scan"],
    },
)
