"""Small, readable, noise-proof models of functions of yes/no inputs."""

from importlib import import_module
from typing import Any

# Names load on first use: Numba and scikit-learn take far longer to import than `subcube --help` may.
_HOMES = {
    "Boosted": "lifting.boosting",
    "Constraints": "access.constraints",
    "FREE": "models.subcube",
    "FourierClassifier": "estimators.fourier",
    "FourierRegressor": "estimators.fourier",
    "Interactions": "analysis.attributions",
    "LiftedClassifier": "estimators.lifted",
    "LiftedRegressor": "estimators.lifted",
    "Optimum": "analysis.optimize",
    "Oracle": "access.oracle",
    "OptimalTreeClassifier": "estimators.tree",
    "OptimalTreeRegressor": "estimators.tree",
    "Polynomial": "models.polynomial",
    "PredictionGame": "api.prediction_game",
    "Result": "models.result",
    "SubcubeError": "errors",
    "TreeDensity": "estimators.density",
    "TreeDistribution": "models.distribution",
    "learn": "api.learn",
    "Tree": "models.tree",
    "explain": "api.explain",
    "interactions": "analysis.interactions",
    "decompose": "api.decompose",
    "load": "models.file",
    "optimize": "analysis.optimize",
    "plot_fit": "report.plots",
    "plot_orders": "report.plots",
    "plot_pairs": "report.plots",
    "plot_terms": "report.plots",
    "plot_tree": "report.tree_plot",
    "write_report": "report.page",
    "walsh_hadamard": "kernels.hadamard",
}
_PACKAGES = ("learners",)

__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"subcube.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'subcube' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"subcube.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
