"""Fetches the studies' public data once, into a cache. Run this file to fetch them all now.

The environment variable BAYESCOMP_DATA overrides the cache's folder.
"""

from pathlib import Path

import pooch

# The SHA-256 of each file, by GitHub repository, commit and folder.
_SOURCES = {
    ("bradkav/DiphotonFits", "c37bb0c089dbd60972c09741a783b280dc725a1e"): {
        "ATLASdata.txt":
            "e450ea7a63c7f85ffedbebfb53c99a988e792ffddcbffc21ed887bc4f515da17",
    },
    ("CobayaSampler/bao_data", "bb0c1c9009dc76d1391300e169e8df38fd1096db/desi_bao_dr2"): {
        "desi_gaussian_bao_ALL_GCcomb_cov.txt":
            "252a143274c8a07c78694c119617d36594f6d7965d00319ca611c6ffb886e509",
        "desi_gaussian_bao_ALL_GCcomb_mean.txt":
            "9ac154ab583ce759c0f7eef3c978c7c70a6ead2d18774caceadf1a350a640585",
    },
    ("mrc-ide/referenced-TI", "4207b8f1abebc1ca20ca25b59ce527583ec26f52/linear_regression"): {
        "radiata_friel_data.csv":
            "cd6296f7c042d8a63404d0fa603f28f1e77dc64bb0adb0be6dbc10835d75f2ed",
    },
    ("losc-tutorial/LOSC_Event_tutorial", "afa5231c993f0279a9e59edc8b52a63af5c25997"): {
        "GW150914_4_template.hdf5":
            "e2c5d95b689e072b7bcd9650b7caf07669bf9ec7d54f93cf5c382b8f847517e3",
        "LVT151012_4_template.hdf5":
            "ba714abb889eccc1deca1b54236ca212e97dda33a2ca689b9f2c760c0891b37f",
        "H-H1_LOSC_4_V2-1126259446-32.hdf5":
            "fa170ebc577652bfeb5c4b9d2a2d713eef8a4b2996b198b749692446fa7a163c",
        "L-L1_LOSC_4_V2-1126259446-32.hdf5":
            "3fccf5c091b3542ff348e36da217afa3220ced2137a53a2838f5a3d41d622e72",
        "H-H1_LOSC_4_V2-1128678884-32.hdf5":
            "b93d6352ec7372eea8bce801398d72c7b6d71a6dd3dc1aba1d5e41dab671fdd7",
        "L-L1_LOSC_4_V2-1128678884-32.hdf5":
            "bcb93eb4c4e4313621f89427e02a4de12e3fa776d22b69b8c6bfedeba2aa742e",
    },
}  # fmt: skip
HASHES = {name: digest for files in _SOURCES.values() for name, digest in files.items()}
ADDRESSES = {
    name: f"https://raw.githubusercontent.com/{repository}/{place}/{name}"
    for (repository, place), files in _SOURCES.items()
    for name in files
}


class DownloadError(OSError):
    """A data file is neither in the cache nor to be had from its address."""


def fetch(name):
    """Return the path of a data file, whose hash has been checked."""
    cache = pooch.create(
        pooch.os_cache("bayescomp"),
        base_url="",
        env="BAYESCOMP_DATA",
        registry=HASHES,
        urls=ADDRESSES,
        allow_updates=False,  # never overwrite a file that someone put there
    )
    try:
        return Path(cache.fetch(name))
    except (OSError, ValueError) as error:
        path = cache.abspath / name
        fault = "is not the published file" if path.exists() else "could not be downloaded"
        raise DownloadError(
            f"{name} {fault} ({type(error).__name__}).\n"
            f"Download {ADDRESSES[name]}\n"
            f"and save it as {path}\n"
            "or set BAYESCOMP_DATA to a folder that holds it."
        ) from error


if __name__ == "__main__":
    print(*map(fetch, HASHES), sep="\n")
