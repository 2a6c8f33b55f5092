"""Networks behind a front end: what they are fed, and what they make of users' recordings."""

import warnings

import numpy as np
import pytest
import soundfile
import soxr

import edgedl
from edgedl.core.numerics import sqnr
from edgedl.model import graph_of
from edgedl.stages.joining import pass_through, split
from tests.sound.recorded import babble
from tests.sound.sounds import write_echo, write_recordings, write_streaming_tflite

pytestmark = pytest.mark.filterwarnings("ignore:too few calibration samples")
SMALL_MELS = "torchaudio:n_fft=256,hop_length=160,n_mels=12"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    write_streaming_tflite(folder).rename(folder / "word.tflite")
    write_recordings(folder / "sounds", ["a", "b"])
    return folder


@pytest.fixture(scope="module")
def streaming(folder):
    model = edgedl.quantize_model(
        folder / "word.tflite", folder / "sounds", frontend="microwakeword"
    )
    model.save(folder / "word.edl")
    return edgedl.load(folder / "word.edl")


@pytest.fixture(scope="module")
def keywords(folder):
    path, clips = write_echo(folder / "clip.onnx", (1, 1, 49, 10)), folder / "sounds"
    return edgedl.quantize_model(path, clips, frontend="mlperf_kws")


def fed(model, sound):
    (features,) = pass_through(*split(graph_of(model)), sound).values()
    return features


def samples_in(path, model):
    (samples,) = edgedl.read_data(path, model).inputs.values()
    return samples[:, 0]


def test_a_stream_hears_the_frames_of_the_whole_recording(streaming):
    (port,) = streaming.inputs
    assert (port.shape, port.dtype, port.exponent) == ((1, 480), np.int16, 0)
    sound = babble(20 * 480)
    wanted = edgedl.features(np.pad(sound, (480, 0)), "microwakeword")
    np.testing.assert_array_equal(fed(streaming, sound).reshape(-1, 40), wanted[:60])


def test_a_stream_may_be_cut_at_any_step(streaming):
    sound, stream = babble(30 * 480, seed=5), streaming.stream()
    pieces = [stream.run(piece) for piece in np.split(sound, [480, 480, 7 * 480])]
    np.testing.assert_array_equal(np.concatenate(pieces), streaming.run(sound))
    assert np.ptp(streaming.run(sound)) > 0.1
    with pytest.raises(edgedl.InputError, match="480 samples a run, so 20 are left over"):
        stream.run(sound[:500])
    with pytest.raises(edgedl.InputError, match="int16 samples"):
        stream.run(sound / 32768)


@pytest.mark.parametrize(
    ("shape", "text", "samples", "bands_first"),
    [
        ((1, 1960), "micro_speech", 16_000, False),
        ((1, 1, 49, 10), "mlperf_kws", 16_000, False),
        ((1, 12, 21), SMALL_MELS, 3200, True),
        ((1, 21, 12), f"{SMALL_MELS},samples=3333", 3333, False),
        ((1, 1, 12, 12), f"{SMALL_MELS},top_db=40", 1760, True),
        ((1, 13, 13), "kaldi:num_ceps=13", 2400, False),
    ],
)
def test_features_reach_the_network_in_its_layout(shape, text, samples, bands_first, tmp_path):
    clips = np.array([babble(samples, seed) for seed in range(4)])
    path = write_echo(tmp_path / "echo.onnx", shape)
    model = edgedl.quantize_model(path, clips, 16, frontend=text)
    wanted = edgedl.features(clips[1], text)
    assert sqnr((wanted.T if bands_first else wanted).ravel(), model.run(clips[1]).ravel()) > 55


@pytest.mark.parametrize("text", ["mlperf_kws", f"{SMALL_MELS},pad_mode=constant,n_mfcc=10"])
def test_with_a_step_a_window_of_frames_slides(text, tmp_path):
    sound, path = babble(12 * 640), write_echo(tmp_path / "echo.onnx", (1, 1, 9, 10))
    model = edgedl.quantize_model(
        path, sound, 16, frontend=f"{text}{',' if ':' in text else ':'}step=640"
    )
    frames, windows = edgedl.features(sound, text), model.run(sound)[:, 0]
    latest = 22 if text == "mlperf_kws" else 47  # the last frame that the sound fills
    assert sqnr(frames[latest - 8 : latest + 1], windows[-1]) > 55
    silence = edgedl.features(np.zeros(640, np.int16), text)[0]
    assert sqnr(silence, model.run(np.zeros(640))[0, 0, 0]) > 55


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("kaldi", r"23 features a frame.*\(1, 3, 40\)"),
        ("microwakeword:step=160", "its step is 480"),
        ("microwakeword:samples=16000", "takes no clips"),
        ("librosa:n_mels=40", "top_db=none"),
        ("librosa:n_mels=40,top_db=none,peak=true", "peak=false"),
    ],
)
def test_what_does_not_suit_the_network_is_refused(text, problem, folder):
    with pytest.raises(edgedl.InputError, match=problem):
        edgedl.quantize_model(folder / "word.tflite", folder / "sounds", frontend=text)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(
    ("name", "container", "subtype"),
    [
        ("a.WAV", "WAV", "PCM_16"),
        ("a.wav", "WAVEX", "PCM_24"),
        ("a.wav", "WAV", "FLOAT"),
        ("a.wav", "RF64", "PCM_32"),
        ("a.flac", "FLAC", "PCM_16"),
    ],
)
def test_a_recording_has_the_same_samples_however_it_is_saved(
    name, container, subtype, channels, streaming, tmp_path
):
    sound = babble(1000)
    soundfile.write(
        tmp_path / name,
        np.tile(sound[:, None] / 32768, channels),
        16_000,
        subtype,
        format=container,
    )
    np.testing.assert_array_equal(
        samples_in(tmp_path / name, streaming).ravel(), np.pad(sound, (0, 440))
    )


def test_a_recorder_may_leave_the_length_open(streaming, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", sound := babble(960), 16_000)
    content, size = path.read_bytes(), b"\xff" * 4
    path.write_bytes(content[:4] + size + content[8:40] + size + content[44:])
    np.testing.assert_array_equal(samples_in(path, streaming).ravel(), sound)


def test_another_rate_is_converted(streaming, tmp_path):
    sound, path = babble(4800), tmp_path / "a.wav"
    soundfile.write(path, soxr.resample(sound, 16_000, 44_100), 44_100)
    assert sqnr(sound[100:-100], samples_in(path, streaming).ravel()[100:-100]) > 40
    soundfile.write(path, sound, 8000)
    with pytest.warns(edgedl.AccuracyWarning, match="8,000 samples a second"):
        assert samples_in(path, streaming).size == 9600


def test_clips_are_filled_up_or_cut_and_keep_their_class(keywords, tmp_path):
    for name, length in [("no", 9000), ("yes", 20_000)]:
        write_recordings(tmp_path / name, ["take"], length)
    (tmp_path / "yes" / "speakers.csv").write_text("file,age\ntake.wav,31\n")
    with pytest.warns(edgedl.AccuracyWarning, match="speakers.csv"):
        data = edgedl.read_data(tmp_path, keywords)
    long = babble(20_000)
    wanted = [np.pad(babble(9000), (0, 7000)), long[:16_000], long[4000:]]
    np.testing.assert_array_equal(data.inputs["x"][:, 0], wanted)
    assert data.labels.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("samples", "problem"),
    [
        ([], "no samples"),
        ([0, np.nan], "reach nan"),
        ([9000.0], "from -1 to 1"),
        (None, "no sound"),
    ],
)
def test_an_unusable_recording_is_refused(samples, problem, streaming, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(b"RIFF and no more")
    if samples is not None:
        soundfile.write(path, np.array(samples), 16_000, "FLOAT")
    with pytest.raises(edgedl.InputError, match=f"a.wav.*{problem}"):
        edgedl.read_data(path, streaming)


@pytest.mark.parametrize("data", ["sounds", "sounds/a.wav"])
def test_recordings_without_a_front_end_are_refused(data, folder):
    with pytest.raises(edgedl.InputError, match="--frontend"):
        edgedl.quantize_model(folder / "word.tflite", folder / data)


def test_the_commands_take_recordings(streaming, folder, cli, tmp_path):
    model, clip = folder / "word.edl", folder / "sounds/a.wav"
    for arguments in [
        ("run", model, clip, "-o", tmp_path / "scores.npy"),
        ("verify", model, "--data", clip, "--device", "native"),
        ("profile", model, "--data", clip, "--device", "native"),
        ("eval", model, "--data", clip, "--reference", folder / "word.tflite"),
        ("inspect", model),
    ]:
        with warnings.catch_warnings(action="error"):
            result = cli(*arguments)
        assert result.exit_code == 0, result.output
    np.testing.assert_array_equal(np.load(tmp_path / "scores.npy"), streaming.run(babble(24_000)))
