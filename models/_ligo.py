"""LIGO strain, filtered with one fixed template, and the hypotheses that both events share.

The strain and the templates are from the LIGO Open Science Center (now GWOSC), by way of its
tutorial, losc-tutorial/LOSC_Event_tutorial.
"""

import h5py
import numpy as np
from _downloads import fetch
from scipy import interpolate, signal

import bayescomp as bc

GPS_STARTS = {"GW150914": 1126259446, "LVT151012": 1128678884}
RATE, DURATION, TEMPLATE_PEAK = 4096, 32, 16  # Hz, s, s
BAND = 30, 400  # Hz
LIGHT_TRAVEL = 0.010  # s, between the two sites


def _read(name, key):
    with h5py.File(fetch(name), "r") as file:
        return file[key][...].astype(float)  # squared strain underflows in float32


def matched_filter(event, detector):
    """Return z(t), the complex signal-to-noise ratio at t seconds into the file, for "H" or "L"."""
    name = f"{detector}-{detector}1_LOSC_4_V2-{GPS_STARTS[event]}-{DURATION}.hdf5"
    strain, template = _read(name, "strain/Strain"), _read(f"{event}_4_template.hdf5", "template")
    f, taper = np.fft.rfftfreq(len(strain), 1 / RATE), signal.windows.tukey(len(strain), 1 / 8)
    noise = np.interp(f, *signal.welch(strain, RATE, nperseg=4 * RATE, average="median"))
    weight = 4 / DURATION * ((f >= BAND[0]) & (f <= BAND[1])) / noise
    d, h = (np.fft.rfft(taper * series) / RATE for series in (strain, template[0]))
    overlap = weight * d * h.conj() / np.sqrt(weight @ np.abs(h) ** 2)
    z = np.roll(np.fft.ifft(overlap, len(strain), norm="forward"), TEMPLATE_PEAK * RATE)
    return interpolate.CubicSpline(np.arange(len(z)) / RATE, z)


def log_ratio(z, amplitude):
    """ln L over that of noise, for the template times amplitude[0] + i amplitude[1]."""
    a = amplitude[..., :1] + 1j * amplitude[..., 1:]
    return ((a.conj() * z).real - np.abs(a) ** 2 / 2).sum(axis=-1)


def declare(event):
    """Return four accounts of both detectors' strain. Each likelihood is a ratio to noise."""
    z_hanford, z_livingston = matched_filter(event, "H"), matched_filter(event, "L")

    def in_hanford(arrival, hanford):
        return log_ratio(z_hanford(arrival), hanford)

    def in_livingston(arrival, livingston):
        return log_ratio(z_livingston(arrival), livingston)

    def in_both(arrival, delay, hanford, livingston):
        return in_hanford(arrival, hanford) + in_livingston(arrival + delay, livingston)

    amplitude = bc.Normal(0, 10, shape=2)  # its length is the signal-to-noise ratio
    time = {"arrival": bc.Uniform(16.34, 16.54)}
    delay = {"delay": bc.Uniform(-LIGHT_TRAVEL, LIGHT_TRAVEL, limits=(-LIGHT_TRAVEL, LIGHT_TRAVEL))}
    hanford, livingston = {"hanford": amplitude}, {"livingston": amplitude}
    return [
        bc.Hypothesis("noise", {}, log_likelihood=lambda: 0.0),
        bc.Hypothesis("Hanford only", time | hanford, log_likelihood=in_hanford),
        bc.Hypothesis("Livingston only", time | livingston, log_likelihood=in_livingston),
        bc.Hypothesis("both", time | delay | hanford | livingston, log_likelihood=in_both),
    ]


# A sceptic gives a wave a million to one against, and a lookalike glitch a thousand to one.
SCEPTIC = {"noise": 1, "Hanford only": 1e-3, "Livingston only": 1e-3, "both": 1e-6}


def against_noise(result):
    """Return each hypothesis's Bayes factor over noise, and the sceptic's odds, in decibans."""
    lines = [
        f"{'Decibans over noise':<20}{'Bayes factor':>18}{'prior odds':>12}{'posterior odds':>16}"
    ]
    for name in list(result)[1:]:
        factor, prior = (
            result.decibans(name, "noise"),
            10 * np.log10(result.prior_odds(name, "noise")),
        )
        measured = f"{factor.value:.2f} ± {factor.error:.2f}"
        lines.append(f"  {name:<18}{measured:>18}{prior:>12.0f}{factor.value + prior:>16.1f}")
    return "\n".join(lines)
