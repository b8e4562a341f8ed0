"""The default voice, and the form of a voice's name. The command line reads this without loading NumPy."""

import re

DEFAULT_VOICE = "en_US-ljspeech-medium"
# Language and region, speaker, and quality.
VOICE_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
