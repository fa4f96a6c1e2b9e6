"""From bytes to crashes: open the input, skip the noise, peel the transport, read each format, merge the copies."""
