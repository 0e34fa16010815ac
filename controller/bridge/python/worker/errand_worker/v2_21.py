"""The private interfaces of ansible-core 2.21, as far as they differ from those of 2.20."""

from __future__ import annotations

from errand_worker.v2_20 import *  # noqa: F403
