"""Made-up sound, and the settings at which recorded.npz has other libraries' features of it."""

import numpy as np


def babble(samples, seed=0, rate=16_000, peak=20_000):
    """A voice-like sweep of harmonics that comes and goes, over quiet noise and an offset."""
    rng, time = np.random.default_rng(seed), np.arange(samples) / rate
    pitch = rng.uniform(110, 220) * (1 + 0.3 * np.sin(2 * np.pi * 3 * time))
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    voice = sum(np.sin(n * phase + rng.uniform(0, 7)) / n**1.5 for n in range(1, 20))
    sound = voice * np.sin(2 * np.pi * 4 * time + 1).clip(0) ** 2 + rng.normal(0.01, 0.002, samples)
    return np.rint(sound / np.abs(sound).max() * peak).astype(np.int16)


RECORDED_SOUND = babble(3000)
_SMALL = {"n_fft": 512, "hop_length": 320, "n_mels": 20}
CONVENTIONS = [
    ("librosa", {}),
    ("librosa", {"n_mfcc": 20}),
    ("librosa", {"sr": 16000, **_SMALL, "win_length": 401, "ref": "max", "top_db": 50}),
    ("librosa", {"sr": 16000, **_SMALL, "win_length": 400, "center": False, "htk": True}),
    ("librosa", {"n_fft": 551, "n_mels": 24, "n_mfcc": 13, "lifter": 22, "window": "hamming"}),
    ("librosa", {**_SMALL, "power": 1, "log": "amplitude_db", "norm": None, "fmin": 1200}),
    ("librosa", {**_SMALL, "log": "ln", "offset": 1e-6, "pad_mode": "reflect", "fmax": 900}),
    ("torchaudio", {}),
    ("torchaudio", {"n_mfcc": 13, "n_mels": 40}),
    ("torchaudio", {"n_mfcc": 10, "n_mels": 20, "n_fft": 480, "log_mels": True, "center": False}),
    ("torchaudio", {**_SMALL, "win_length": 300, "mel_scale": "slaney", "norm": "slaney"}),
    ("torchaudio", {**_SMALL, "power": 1, "f_min": 60, "f_max": 7600, "top_db": 30}),
    ("kaldi", {}),
    ("kaldi", {"num_ceps": 13}),
    ("kaldi", {"num_mel_bins": 80, "snip_edges": False, "high_freq": -400}),
    ("kaldi", {"use_energy": True, "window_type": "hamming", "round_to_power_of_two": False}),
    ("kaldi", {"sample_frequency": 8000, "use_power": False, "remove_dc_offset": False}),
    ("kaldi", {"num_ceps": 10, "use_energy": False, "full_scale": 1, "window_type": "blackman"}),
]
