package dev.millrace.device;

import dev.millrace.status.Profile.Span;
import java.util.ArrayList;
import java.util.List;

/** Records what streams do, as the host sees it. Any thread may use it. */
public final class Timeline {
  /** Records nothing. */
  public static final Timeline NONE = new Timeline(0);

  private final int mostSpans;
  private final long origin = System.nanoTime();
  private final List<Span> spans = new ArrayList<>();
  private long omitted;

  public Timeline(int mostSpans) {
    this.mostSpans = mostSpans;
  }

  /** Records work that began at a {@link System#nanoTime} and has just finished. */
  public void add(String device, String stream, String name, long start) {
    if (mostSpans > 0) {
      keep(
          new Span(
              device, stream, name, (start - origin) / 1e3, (System.nanoTime() - start) / 1e3));
    }
  }

  public synchronized List<Span> spans() {
    return List.copyOf(spans);
  }

  public synchronized long omitted() {
    return omitted;
  }

  private synchronized void keep(Span span) {
    if (spans.size() < mostSpans) {
      spans.add(span);
    } else {
      omitted++;
    }
  }
}
