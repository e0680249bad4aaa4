"""What the notebook 00_start_here needs."""

from parlab.commands import doctor as doctor
