package dev.millrace.server.api;

import dev.millrace.status.Profile;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tools.jackson.core.JsonGenerator;

/** Shows a profile. The object is also a Chrome trace, so Perfetto opens it as it is. */
final class ProfileJson {
  private ProfileJson() {}

  static void write(Profile profile, JsonGenerator json) {
    json.writeStartObject().writeArrayPropertyStart("traceEvents");
    writeTrace(profile.timeline(), json);
    json.writeEndArray().writeNumberProperty("omittedEvents", profile.omittedSpans());
    json.writeArrayPropertyStart("kernels");
    profile.kernels().forEach(kernel -> writeKernel(kernel, json));
    json.writeEndArray().writeEndObject();
  }

  private static void writeKernel(Profile.KernelTime kernel, JsonGenerator json) {
    json.writeStartObject()
        .writeStringProperty("name", kernel.name())
        .writeNumberProperty("launches", kernel.launches())
        .writeNumberProperty("millis", kernel.millis())
        .writeNumberProperty("flopsPerSecond", kernel.flopsPerSecond())
        .writeNumberProperty("bytesPerSecond", kernel.bytesPerSecond())
        .writeArrayPropertyStart("lines");
    kernel.lines().forEach(line -> json.writeNumber(line.intValue()));
    json.writeEndArray().writeEndObject();
  }

  /** A device is a process of the trace, and a stream one of its threads. */
  private static void writeTrace(List<Profile.Span> spans, JsonGenerator json) {
    Map<String, Integer> processes = new HashMap<>();
    Map<List<String>, Integer> threads = new HashMap<>();
    for (Profile.Span span : spans) {
      int process = processes.computeIfAbsent(span.device(), _ -> processes.size() + 1);
      int known = threads.size();
      int thread = threads.computeIfAbsent(List.of(span.device(), span.stream()), _ -> known + 1);
      if (threads.size() > known) {
        writeLabel("process_name", span.device(), process, thread, json);
        writeLabel("thread_name", span.stream(), process, thread, json);
      }
      startEvent(span.name(), "X", process, thread, json)
          .writeNumberProperty("ts", span.startMicros())
          .writeNumberProperty("dur", span.durationMicros())
          .writeEndObject();
    }
  }

  private static void writeLabel(
      String kind, String label, int process, int thread, JsonGenerator json) {
    startEvent(kind, "M", process, thread, json)
        .writeObjectPropertyStart("args")
        .writeStringProperty("name", label)
        .writeEndObject()
        .writeEndObject();
  }

  private static JsonGenerator startEvent(
      String name, String phase, int process, int thread, JsonGenerator json) {
    return json.writeStartObject()
        .writeStringProperty("name", name)
        .writeStringProperty("ph", phase)
        .writeNumberProperty("pid", process)
        .writeNumberProperty("tid", thread);
  }
}
