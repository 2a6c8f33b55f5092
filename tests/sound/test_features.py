"""`edgedl.features` against the front ends that models are trained with."""

from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import edgedl
from benchmarks.sound import original_features
from edgedl.core.numerics import sqnr
from edgedl.ops.reference import trace_exact
from edgedl.stages.sound.stage import Listening, clip_graph
from tests.sound.recorded import CONVENTIONS, RECORDED_SOUND, babble

NOISE = np.random.default_rng(0).integers(-32767, 32768, 8000).astype(np.int16)
SOUNDS = {
    "speech": babble(16_000),
    "whisper": babble(8000, peak=40),
    "clipped": (babble(8000) * 9.0).clip(-32768, 32767).astype(np.int16),
    "noise": NOISE,
    "last bit": NOISE >> 15,
    "silence, then noise": NOISE * (np.arange(8000) > 3000),
}


@pytest.mark.parametrize("kind", SOUNDS)
def test_microwakeword_is_the_original_bit_for_bit(kind):
    found = edgedl.features(SOUNDS[kind], "microwakeword")
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, original_features(SOUNDS[kind]))


def test_micro_speech_is_the_same_with_twice_the_step():
    sound = np.tile(babble(160), 100)  # whose frames are the same at either step
    found = edgedl.features(sound, "micro_speech")
    np.testing.assert_array_equal(found, original_features(sound)[:49])
    late = edgedl.features(np.r_[np.zeros(3200, np.int16), sound], "micro_speech")
    assert np.flatnonzero(late.any(1))[0] == 9


def mlperf_kws(x):
    spectra = np.abs(np.fft.rfft(sliding_window_view(x, 480)[::320] * np.hanning(481)[:-1], 512))
    mels = np.log1p(np.fft.rfftfreq(512, 1 / 16_000) / 700)[:, None]
    corners = np.linspace(np.log1p(20 / 700), np.log1p(4000 / 700), 42)
    bands = (1 - np.abs(mels - corners[1:-1]) / (corners[1] - corners[0])).clip(0)
    cosines = 2 * np.cos(np.pi / 40 * np.outer(np.arange(40) + 0.5, np.arange(10)))
    return np.log(spectra @ bands + 1e-6) @ cosines / np.sqrt(80)


@pytest.mark.parametrize("kind", SOUNDS)
def test_mlperf_kws_is_its_float_definition(kind):
    x = SOUNDS[kind] / 32768
    assert sqnr(mlperf_kws(x), edgedl.features(SOUNDS[kind], "mlperf_kws")) > 60
    scaled = edgedl.features(SOUNDS[kind], "mlperf_kws", peak=True)
    assert sqnr(mlperf_kws(x / np.abs(x).max()), scaled) > 60


@pytest.mark.parametrize("index", range(len(CONVENTIONS)))
def test_a_librarys_settings_give_its_features(index):
    name, settings = CONVENTIONS[index]
    wanted = np.load(Path(__file__).with_name("recorded.npz"))[f"arr_{index}"]
    found = edgedl.features(RECORDED_SOUND, name, **settings)
    assert found.shape == wanted.shape
    assert sqnr(wanted, found) > 55


@pytest.mark.parametrize(
    "text",
    [
        "microwakeword",
        "mlperf_kws:peak=true",
        "kaldi:num_ceps=13,snip_edges=false",
        "torchaudio:n_mfcc=13",
        "librosa:n_fft=4096,ref=max",
        "librosa:n_fft=441,n_mels=20,power=1",
        "librosa:n_fft=2,n_mels=1,fmax=22050",
    ],
)
@pytest.mark.parametrize("kind", ["whisper", "clipped", "silence, then noise"])
def test_the_kernels_equal_the_reference_at_full_size(text, kind):
    sound = SOUNDS[kind][:5000]
    graph = clip_graph(Listening.parse(text).front, len(sound))
    result = graph.outputs[0].value
    stored = dict(trace_exact(graph, {graph.inputs[0].value: sound[None, None]}))[result][0]
    wanted = np.ldexp(stored.astype(np.float32), graph.types[result].exponent)
    np.testing.assert_array_equal(edgedl.features(sound, text), wanted)


def test_ref_may_be_the_function_that_librosa_takes():
    found = edgedl.features(SOUNDS["whisper"][:4000], "librosa", n_fft=512, n_mels=20, ref=np.max)
    assert found.max() == 0


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (479, 0), (480, 1), (16_000, 98)])
def test_only_whole_frames_count(samples, frames):
    assert edgedl.features(np.zeros(samples, np.int16), "microwakeword").shape == (frames, 40)


@pytest.mark.parametrize(
    ("sound", "text", "problem"),
    [
        (NOISE / 32768, "kaldi", "int16 samples"),
        (NOISE.astype(int) << 16, "kaldi", "from -32768 to 32767"),
        (NOISE.reshape(-1, 2), "kaldi", "one channel"),
        (NOISE, "mel", "there are microwakeword, micro_speech"),
        (NOISE, "torchaudio:sr=8000", "no setting 'sr' here: there are sample_rate"),
        (NOISE, "librosa:n_fft", "needs a value"),
        (NOISE, "librosa:n_fft=512,n_fft=256", "twice"),
        (NOISE, "librosa:n_fft=none", "n_fft must be from 2 to 4096"),
        (NOISE, "librosa:n_fft=400.5", "whole number"),
        (NOISE, "librosa:n_fft=256,win_length=400", "win_length must be from 2 to 256"),
        (NOISE, "librosa:fmin=900,fmax=800", "fmin must be below fmax"),
        (NOISE, "librosa:n_fft=16,fmin=10,fmax=20", "no band holds"),
        (NOISE, "librosa:center=maybe", "center must be one of"),
        (NOISE, "kaldi:dither=1", "dither must be from 0 to 0"),
        (NOISE, "kaldi:frame_length=400", "6,400 samples"),
    ],
)
def test_a_refusal_names_the_cause(sound, text, problem):
    with pytest.raises(edgedl.InputError, match=problem):
        edgedl.features(sound, text)
