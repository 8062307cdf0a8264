import platform
import shutil
import subprocess
import sys
import types
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from yolov1_edge import Detector, InputError, ModelSpec, checksum
from yolov1_edge.backends.onnx import CPU, CUDA, TENSORRT
from yolov1_edge.backends.tflite import import_runtime
from yolov1_tf.datasets.photo import PHOTO
from yolov1_tf.loading import load_detector, model_path

# A whole delegate, in TFLite's C interface, that claims no operation.
IDLE_DELEGATE = """
static int prepare(void *context, void *delegate) { return 0; }
static void *delegate[8] = {0, (void *)prepare};
void *tflite_plugin_create_delegate(char **keys, char **values, unsigned long count, void *report) { return delegate; }
void tflite_plugin_destroy_delegate(void *delegate) {}
"""


def test_a_missing_delegate_gets_one_message(yolov1):
    status, _, err = yolov1("detect", PHOTO, "--delegate", "libnothing.so")
    assert status == 1
    assert err.startswith("error: Cannot load the delegate libnothing.so")


def test_a_delegate_that_runs_nothing_is_not_credited():
    if not shutil.which("cc") or platform.machine() not in subprocess.getoutput("cc -dumpmachine"):
        pytest.skip("needs a C compiler for this machine")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "idle.so", "-xc", "-"], input=IDLE_DELEGATE.encode(), check=True)
    with pytest.raises(InputError, match="takes no part"):
        Detector(delegate="idle.so")


def test_the_result_names_the_runtime_and_its_delegate(monkeypatch):
    name, runtime = import_runtime()
    assert Detector()(PHOTO).backend == name
    monkeypatch.setattr("yolov1_edge.backends.tflite._load_delegate", lambda *_: None)

    class Delegated(runtime.Interpreter):
        def __init__(self, experimental_delegates, **options):
            super().__init__(**options)

        def _get_ops_details(self):
            return [{"op_name": "DELEGATE"}]

    monkeypatch.setattr(runtime, "Interpreter", Delegated)
    assert Detector(delegate="/lib/libnpu.so")(PHOTO).to_dict()["backend"] == f"{name}+libnpu.so"


@pytest.mark.parametrize(("starts", "name"), [(TENSORRT, "tensorrt"), (CUDA, "cuda"), (CPU, "cpu")])
def test_onnxruntime_is_asked_for_the_gpu_and_named_by_what_started(monkeypatch, tmp_path, capsys, starts, name):
    spec, asked = ModelSpec("test", ("a",), (8, 8), (1, 1), 1), []

    def session(content, options, providers, **_):
        asked.append(providers)
        if providers[0][0] != starts:
            print("*************** EP Error ***************")
            raise RuntimeError("no device")
        return types.SimpleNamespace(
            get_inputs=lambda: [types.SimpleNamespace(name="images", shape=[1, 8, 8, 3])],
            get_outputs=lambda: [types.SimpleNamespace(shape=[1, 1, 1, 6])],
            get_providers=lambda: [starts, CPU],
            get_modelmeta=lambda: types.SimpleNamespace(custom_metadata_map={"yolov1.json": spec.to_json()}),
            disable_fallback=lambda: None,
            run=lambda *_: [np.zeros((1, 1, 1, 6), np.float32)],
        )

    runtime = types.SimpleNamespace(
        __version__="1.16",
        get_available_providers=lambda: [CPU, "AzureExecutionProvider", CUDA, TENSORRT],
        SessionOptions=types.SimpleNamespace,
        InferenceSession=session,
    )
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("ctypes.util.find_library", lambda name: name)
    for weights, version in (("first", 8502), ("retrained", 8502), ("retrained", 100300)):
        monkeypatch.setattr("ctypes.CDLL", lambda _, v=version: types.SimpleNamespace(getInferLibVersion=lambda: v))
        Path("a.onnx").write_text(weights)
        assert Detector("a.onnx")(PHOTO).backend == f"onnxruntime-{name}"
    assert [provider for provider, _ in asked[0]] == [TENSORRT, CUDA, CPU]
    engines = [providers[0][1] for providers in asked if providers[0][0] == TENSORRT]
    assert engines[0]["trt_fp16_enable"] and engines[0]["trt_engine_cache_enable"]
    assert len({options["trt_engine_cache_path"] for options in engines}) == 3
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("model", ["edge-n", "edge-n:float"])
def test_damage_anywhere_in_a_model_file_is_refused(model):
    path, random = Path(shutil.copy(model_path(model), ".")), np.random.default_rng(0)
    spec = replace(ModelSpec.read(path), seen="x" * 300_000)
    with pytest.warns(UserWarning, match="Duplicate name"):
        spec.append_to(path)
    whole = path.read_bytes()
    assert int(whole[-8:], 16) == zlib.crc32(whole[:-8])
    assert ModelSpec.read(path) == spec
    assert len(repr(spec)) < 100_000
    for start in (0, *random.integers(len(whole) - 100, size=8), len(whole) - 100):
        for damage in (bytes(1 << 16), bytes([whole[start] ^ 1])):
            path.write_bytes((whole[:start] + damage + whole[start + len(damage) :])[: len(whole)])
            with pytest.raises(InputError, match=f"{path} is (damaged|not a complete)"):
                load_detector(path)


def test_a_damaged_file_without_a_checksum_gets_a_message():
    content = (Path(__file__).parents[1] / "fixtures" / "format-2" / "best-int8.tflite").read_bytes()
    Path("old.tflite").write_bytes(content[:510] + bytes(512) + content[1022:])
    with pytest.raises(InputError, match=r"cannot (load|run) old\.tflite"):
        Detector("old.tflite")(PHOTO)


def test_an_onnx_file_is_checked_too():
    onnx, path = pytest.importorskip("onnx"), Path("a.onnx")
    model = onnx.load(Path(__file__).parents[1] / "fixtures" / "format-2" / "best.onnx")
    model.metadata_props.add(key="yolov1.checksum", value=checksum.BLANK)
    onnx.save(model, path)
    checksum.seal(path)
    assert Detector(path)(PHOTO).backend == "onnxruntime-cpu"
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.onnx is damaged"):
        Detector(path)


@pytest.mark.parametrize("model", ["edge-n", "edge-s", "edge-m", "edge-n:float", "edge-s:float", "edge-m:float"])
def test_a_shipped_file_has_a_checksum_and_knows_its_training_images(model):
    whole = model_path(model).read_bytes()
    assert int(whole[-8:], 16) == zlib.crc32(whole[:-8])
    assert ModelSpec.read(model_path(model)).seen
