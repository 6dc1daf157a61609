"""WMS and XYZ layers, from a server on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from qgis.core import QgsProcessingException, QgsRasterLayer

from archaeo_detect_plugin.geo.raster.pictures import png
from tests.support import read_layer

WORLD = 20037508.342789244
TILE = 2 * WORLD / 2**18  # about 153 m
AREA = f"0,{3 * TILE},0,{TILE} [EPSG:3857]"
CAPABILITIES = """<WMT_MS_Capabilities version="1.1.1" xmlns:xlink="http://www.w3.org/1999/xlink">
<Service><Name>OGC:WMS</Name></Service>
<Capability><Request><GetMap><Format>image/png</Format>
<DCPType><HTTP><Get><OnlineResource xlink:href="{url}/wms?"/></Get></HTTP></DCPType>
</GetMap></Request><Layer><Name>photo</Name><Title>photo</Title><SRS>EPSG:3857</SRS>
<LatLonBoundingBox minx="-1" miny="-1" maxx="1" maxy="1"/>
<BoundingBox SRS="EPSG:3857" minx="-100000" miny="-100000" maxx="100000" maxy="100000"/>
</Layer></Capability></WMT_MS_Capabilities>"""


def picture(west, south, east, north, width, height):
    """A red disc of 10 m radius in the first tile. The second is blank white, and the rest transparent."""
    x = np.linspace(west, east, 2 * width + 1)[1::2]
    y = np.linspace(north, south, 2 * height + 1)[1::2, None]
    pixels = np.random.default_rng(0).integers(1, 30, (4, height, width), np.uint8)
    pixels[0][np.hypot(x - 70, y - 80) < 10] = 255
    pixels[:, :, x > TILE] = 255
    pixels[3] = np.where(x < 2 * TILE, 255, 0)
    return png(pixels)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = {name.upper(): values[0] for name, values in parse_qs(address.query).items()}
        if address.path.endswith(".png"):
            zoom, column, row = map(int, address.path[1:-4].split("/"))
            side = 2 * WORLD / 2**zoom
            west, north = column * side - WORLD, WORLD - row * side
            if west > 1.5 * TILE:
                return self.send_error(404)
            body, kind = picture(west, north - side, west + side, north, 256, 256), "image/png"
        elif query["REQUEST"] == "GetMap":
            body, kind = (
                picture(*map(float, query["BBOX"].split(",")), int(query["WIDTH"]), int(query["HEIGHT"])),
                "image/png",
            )
        else:
            body, kind = (
                CAPABILITIES.format(url=f"http://127.0.0.1:{self.server.server_port}").encode(),
                "text/xml",
            )
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(params=["xyz", "wms"])
def layer(request, url):
    sources = {
        "xyz": f"type=xyz&zmax=18&url={url}/{{z}}/{{x}}/{{y}}.png",
        "wms": f"crs=EPSG:3857&format=image/png&layers=photo&styles=&url={url}/wms",
    }
    return QgsRasterLayer(sources[request.param], "aerial", "wms")


def test_blank_tiles_count_as_not_seen(run, layer, colour_model, tmp_path, log):
    results = run(
        "detect", log, INPUT=layer, MODEL=colour_model, AREA=AREA, CELL_SIZE=0.6, OUTPUT=tmp_path / "o.gpkg"
    )
    (found,) = read_layer(results["OUTPUT"])
    assert found["shape"].Centroid().GetPoint_2D() == pytest.approx((70, 80), abs=0.6)
    assert found["area_m2"] == pytest.approx(314, rel=0.15)
    assert results["SEARCHED_KM2"] == pytest.approx(TILE**2 / 1e6, rel=0.03)
    assert "came back blank" in str(log)


@pytest.mark.parametrize(
    ("area", "cause"), [(None, "needs an area"), ("1000,1100,0,100 [EPSG:3857]", "only blank tiles")]
)
def test_refusals(run, layer, colour_model, area, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        run("detect", INPUT=layer, MODEL=colour_model, AREA=area, OUTPUT="memory:")
