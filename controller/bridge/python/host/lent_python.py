"""The `sitecustomize` of a lent Python. It makes the interpreter see the host, and not the machine that built it."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

# Importing `typing` would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ROOT = os.path.dirname(os.path.dirname(sys.executable))
# Where Debian and Alpine, Red Hat, SUSE and LibreSSL keep the certificates that they trust.
BUNDLES = "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem"
CERTIFICATES = "/etc/ssl/certs"
TIME_ZONES = ("/usr/share/zoneinfo", "/usr/lib/zoneinfo", "/usr/share/lib/zoneinfo", "/etc/zoneinfo")


def bundle() -> str:
    return next(filter(os.path.isfile, BUNDLES.split()), BUNDLES.split()[0])


def adapt_ssl(ssl: "Any") -> None:
    def trust_the_hosts(context: "Any") -> None:
        paths = ssl.get_default_verify_paths()
        for file, folder in ((paths.cafile, None), (None, paths.capath)):
            # As in OpenSSL, a place that is missing or empty adds nothing.
            try:
                context.load_verify_locations(file, folder)
            except (OSError, TypeError):
                pass

    ssl._ssl.get_default_verify_paths = lambda: ("SSL_CERT_FILE", bundle(), "SSL_CERT_DIR", CERTIFICATES)
    ssl.SSLContext.set_default_verify_paths = trust_the_hosts


def adapt_certifi(core: "Any") -> None:
    """Distributions do the same. A host without certificates gets certifi's own."""
    if os.path.isfile(bundle()):
        core.where = bundle


def adapt_zoneinfo(zoneinfo: "Any") -> None:
    if "PYTHONTZPATH" not in os.environ:
        zoneinfo.reset_tzpath(TIME_ZONES)


class Adapter:
    """Changes these modules when they have been imported, which most runs never do."""

    changes = {"ssl": adapt_ssl, "certifi.core": adapt_certifi, "zoneinfo": adapt_zoneinfo}

    def find_spec(self, name: str, path: "Any" = None, target: object = None) -> "ModuleSpec | None":
        spec = PathFinder.find_spec(name, path) if name in self.changes else None
        if spec:
            loader: Any = spec.loader
            load = loader.exec_module
            loader.exec_module = lambda module: load(module) or self.changes[name](module)
        return spec


sys.executable = sys._base_executable = ROOT + "/bin/python3"  # type: ignore[attr-defined]
sys.path.append(ROOT + "/packages")
sys.meta_path.insert(0, Adapter())
