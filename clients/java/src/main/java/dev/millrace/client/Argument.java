package dev.millrace.client;

/** What a parameter or an infeed takes: a value that is sent, or one that is on a device. */
public sealed interface Argument permits HostValue, RemoteBuffer {}
