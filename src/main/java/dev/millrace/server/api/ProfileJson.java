package dev.millrace.server.api;

import dev.millrace.status.MainInstruction;
import dev.millrace.status.Profile;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Shows a profile. The object is also a Chrome trace, so Perfetto opens it as it is. */
record ProfileJson(List<Object> traceEvents, long omittedEvents, List<Kernel> kernels) {
  record Kernel(
      String name,
      MainInstruction main,
      long launches,
      double millis,
      double flopsPerSecond,
      double bytesPerSecond,
      List<Integer> lines) {
    Kernel(Profile.KernelTime it) {
      this(
          it.name(),
          it.main(),
          it.launches(),
          it.millis(),
          it.flopsPerSecond(),
          it.bytesPerSecond(),
          it.lines());
    }
  }

  private record Label(String name, String ph, int pid, int tid, Map<String, String> args) {}

  private record Span(String name, String ph, int pid, int tid, double ts, double dur) {}

  ProfileJson(Profile profile) {
    this(
        trace(profile.timeline()),
        profile.omittedSpans(),
        profile.kernels().stream().map(Kernel::new).toList());
  }

  /** A device is a process of the trace, and a stream one of its threads. */
  private static List<Object> trace(List<Profile.Span> spans) {
    List<Object> events = new ArrayList<>();
    Map<String, Integer> processes = new HashMap<>();
    Map<List<String>, Integer> threads = new HashMap<>();
    for (Profile.Span span : spans) {
      int pid = processes.computeIfAbsent(span.device(), _ -> processes.size() + 1);
      int known = threads.size();
      int tid = threads.computeIfAbsent(List.of(span.device(), span.stream()), _ -> known + 1);
      if (threads.size() > known) {
        events.add(new Label("process_name", "M", pid, tid, Map.of("name", span.device())));
        events.add(new Label("thread_name", "M", pid, tid, Map.of("name", span.stream())));
      }
      events.add(new Span(span.name(), "X", pid, tid, span.startMicros(), span.durationMicros()));
    }
    return events;
  }
}
