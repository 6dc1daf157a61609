import pkgutil
from importlib import import_module

from archaeo_detect_plugin.core import requests
from archaeo_detect_plugin.core.requests.base import HANDLERS, Request


def test_every_request_names_the_module_of_its_handler():
    for topic in pkgutil.iter_modules(requests.__path__):
        import_module(f"{requests.__name__}.{topic.name}")
    assert Request.__subclasses__()
    for request in Request.__subclasses__():
        module = import_module(f"archaeo_detect_plugin.engine.{request.handled_in}")
        assert HANDLERS[request].__module__ == module.__name__
