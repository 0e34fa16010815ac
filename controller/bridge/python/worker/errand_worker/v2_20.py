"""The private interfaces of ansible-core 2.20, which are those of 2.19."""

from errand_worker.v2_19 import *  # noqa: F403
