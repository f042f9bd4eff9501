"""Counters, gauges and histograms, and their export to Prometheus and OpenTelemetry."""
