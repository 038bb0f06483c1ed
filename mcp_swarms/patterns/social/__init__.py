"""Social algorithms: functions that decide which agent is asked what."""
