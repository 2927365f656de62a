"""What a problem is, and the checks on input. No posterior algebra lives here: both sides would share its bugs."""
