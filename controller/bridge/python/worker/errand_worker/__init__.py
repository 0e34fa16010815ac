"""The Python half of the bridge: a fork server, and the workers that run plugins for errand.

`server` imports ansible-core once and forks a worker on request. A worker's `requests` loop calls a function of this
package for each request. `core` adapts ansible-core to that, and the `v2_*` files hold its private interfaces.
`plugins`, `lookups` and what they import also run on errand's stand-in for ansible-core, under Python 3.8.
"""
