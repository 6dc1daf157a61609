"""What QGIS's settings say about the engine."""

from pathlib import Path
from urllib.parse import quote, urlsplit

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsSettings
from qgis.PyQt.QtCore import QStandardPaths
from qgis.PyQt.QtNetwork import QNetworkProxy

from ...core.networks import WEIGHTS_FILE
from ...runtime.locate import Chosen, chosen_by_user, find_engine_python
from ...workflows.similar.describing import EngineSetup

PYTHON_SETTING = "ARCHAEO_ENGINE_PYTHON"


def engine_home() -> Path:
    """In the profile, but outside the plugin's folder, which an upgrade deletes."""
    return Path(QgsApplication.qgisSettingsDirPath()).absolute() / "archaeo_engine"


def chosen_python() -> Chosen | None:
    return chosen_by_user(QgsSettings().value(f"Processing/Configuration/{PYTHON_SETTING}", "", type=str))


def engine_python() -> Path:
    return find_engine_python(chosen_python(), engine_home())


def installed_weights() -> Path:
    """Where “Install the engine” puts the pretrained weights for comparing sites."""
    return engine_home() / "imagenet" / WEIGHTS_FILE


def feature_cache() -> Path:
    # Not in the profile, which Windows may copy to a server.
    cache = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericCacheLocation)
    return Path(cache, "archaeo_detect_features")


def similarity_setup(weights_folder: Path | None = None) -> EngineSetup:
    if weights_folder is None and installed_weights().exists():
        weights_folder = installed_weights().parent
    return EngineSetup(engine_python(), feature_cache(), weights_folder)


def proxy_variables() -> dict[str, str]:
    """QGIS's proxy as environment variables, which keep its password off command lines."""
    manager = QgsNetworkAccessManager.instance()
    manager.setupDefaultProxyAndCache()
    proxy = manager.fallbackProxy()
    # The system's own proxy has no host here, and pip finds it by itself.
    if not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = ",".join(urlsplit(url).hostname or url for url in manager.noProxyList() if url)
    variables = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
    return {**variables, **{name.upper(): value for name, value in variables.items()}}
