"""Changes to inputs that should not matter, and what they do to scores. Names load on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "attacks": ["attack"],
        "behaviour": ["expand", "failure_rates", "read_cases", "run_cases"],
        "options": ["Behaviour"],
        "perturbations": ["PERTURBATIONS", "changed", "perturb"],
        "plots": ["plot_images"],
        "seeds": ["seed_spread"],
        "shortcuts": ["partial_inputs"],
        "slices": ["find_slices"],
        "trials": ["stress"],
    },
)
