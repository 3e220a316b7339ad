package dev.millrace.client;

import java.util.function.Function;

/** An executable or a model, as the option {@code executable} of a request. */
interface Target {
  <T> T send(ServiceRequest request, Function<ServiceRequest, T> sender);
}
