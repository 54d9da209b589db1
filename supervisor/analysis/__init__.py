"""Pure computation: text, time fits, statistics, fault signatures, the timing audit."""
