"""What running threads do: samples of registers, and watches on memory."""
