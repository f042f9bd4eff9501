"""What every layer may use: errors, threads, notes and wording."""
