"""Generated source becomes an nn.Module. Torch is imported from here on."""

from archspec.runtime.builder import build
from archspec.runtime.verification import Confirmed, verify

__all__ = ["Confirmed", "build", "verify"]
