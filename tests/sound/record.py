"""Writes recorded.npz: python -m tests.sound.record

It needs librosa, torchaudio and kaldi-native-fbank, which the tests themselves do not.
"""

from pathlib import Path

import kaldi_native_fbank
import librosa
import numpy as np
import torch
from torchaudio import transforms

from tests.sound.recorded import CONVENTIONS, RECORDED_SOUND


def by_librosa(sound, log="db", offset=0, ref=1, top_db=80, **settings):
    y = sound / 32768
    if "n_mfcc" in settings:
        return librosa.feature.mfcc(y=y, **settings).T
    bands = librosa.feature.melspectrogram(y=y, **settings).T
    if log == "ln":
        return np.log(bands + offset)
    to_db = librosa.power_to_db if log == "db" else librosa.amplitude_to_db
    return to_db(bands, ref=np.max if ref == "max" else ref, top_db=top_db)


def by_torchaudio(sound, n_mfcc=None, log_mels=False, top_db=None, **settings):
    x = torch.tensor(sound / 32768, dtype=torch.float32)
    if n_mfcc:
        return transforms.MFCC(n_mfcc=n_mfcc, log_mels=log_mels, melkwargs=settings)(x).numpy().T
    bands = transforms.MelSpectrogram(**settings)(x)
    return transforms.AmplitudeToDB(top_db=top_db)(bands).numpy().T


def by_kaldi(sound, full_scale=32768, **settings):
    is_mfcc = "num_ceps" in settings
    options = kaldi_native_fbank.MfccOptions() if is_mfcc else kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither = 0
    for key, value in settings.items():
        key = {"num_mel_bins": "num_bins", "sample_frequency": "samp_freq"}.get(key, key)
        owners = options.frame_opts, options.mel_opts, options
        setattr(next(owner for owner in owners if hasattr(owner, key)), key, value)
    online = (kaldi_native_fbank.OnlineMfcc if is_mfcc else kaldi_native_fbank.OnlineFbank)(options)
    online.accept_waveform(options.frame_opts.samp_freq, (sound / 32768 * full_scale).tolist())
    online.input_finished()
    return np.array([online.get_frame(index) for index in range(online.num_frames_ready)])


if __name__ == "__main__":
    oracles = {"librosa": by_librosa, "torchaudio": by_torchaudio, "kaldi": by_kaldi}
    results = [oracles[name](RECORDED_SOUND, **settings) for name, settings in CONVENTIONS]
    arrays = [result.astype(np.float32) for result in results]
    np.savez_compressed(Path(__file__).with_name("recorded.npz"), *arrays)
