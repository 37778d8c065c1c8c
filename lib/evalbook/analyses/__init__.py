"""One module a notebook: plain functions of a study, which give frames and conditions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"entry": ["contamination", "ranking", "robustness", "scaling", "summary"]}
)
