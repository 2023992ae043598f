"""R's impute and pcaMethods packages, and its containers, through rpy2. R starts on the first call."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
