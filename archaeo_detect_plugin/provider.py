"""The Processing provider."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms.cluster_map import ClusterMap
from .algorithms.compare_classes import CompareClasses
from .algorithms.detect import Detect
from .algorithms.evaluate import Evaluate
from .algorithms.field_list import FieldList
from .algorithms.find_similar import FindSimilar
from .algorithms.install_engine import InstallEngine
from .algorithms.pretrain import Pretrain
from .algorithms.relief import Relief
from .algorithms.rerank import Rerank
from .algorithms.support.base import ICON
from .algorithms.support.engine_settings import PYTHON_SETTING
from .algorithms.support.outputs.destinations import LAYER_FORMATS, POINT_FORMATS
from .algorithms.survey import Survey
from .algorithms.train import Train
from .algorithms.train_spectral import TrainSpectral

NEW_FINDS = ICON.with_name("new_finds.model3")


class _NewFinds(QgsProcessingModelAlgorithm):
    """A model's name is also its id, which should be easy to type."""

    def displayName(self) -> str:
        return "Detect, compare and list new finds"


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "archaeo"

    def name(self) -> str:
        return "Archaeo Detect"

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this in place of the above."""
        return [("GTiff", "tif"), ("GTiff", "tiff")]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return [*LAYER_FORMATS, *POINT_FORMATS]

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        label = "The engine's Python (empty for the installed engine)"
        setting = Setting(self.name(), PYTHON_SETTING, label, "", valuetype=Setting.FILE)
        ProcessingConfig.addSetting(setting)
        setting.read()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(PYTHON_SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in (
            Detect,
            Survey,
            FindSimilar,
            Rerank,
            Train,
            Pretrain,
            Evaluate,
            FieldList,
            Relief,
            ClusterMap,
            TrainSpectral,
            CompareClasses,
            InstallEngine,
        ):
            self.addAlgorithm(algorithm())
        model = _NewFinds()
        model.fromFile(str(NEW_FINDS))
        self.addAlgorithm(model)
