package dev.millrace.runtime.profile;

import dev.millrace.status.Profile;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;

/** How long each kernel took in the latest runs of one replica. */
public final class KernelTimes {
  private static final int MAX_RUNS = 101;

  private final Map<KernelProbe, Deque<LongSummaryStatistics>> runs = new LinkedHashMap<>();
  private final Map<KernelProbe, LongSummaryStatistics> current = new LinkedHashMap<>();

  public void add(KernelProbe kernel, long nanos) {
    current.computeIfAbsent(kernel, this::newRun).accept(nanos);
  }

  public void startRun() {
    current.clear();
  }

  /** Each kernel as it was in its own median run, so that one interruption changes nothing. */
  public List<Profile.KernelTime> slowestFirst() {
    return runs.entrySet().stream()
        .map(entry -> median(entry.getKey(), entry.getValue()))
        .sorted(Comparator.comparingDouble(Profile.KernelTime::millis).reversed())
        .toList();
  }

  private LongSummaryStatistics newRun(KernelProbe kernel) {
    Deque<LongSummaryStatistics> kept = runs.computeIfAbsent(kernel, _ -> new ArrayDeque<>());
    if (kept.size() == MAX_RUNS) {
      kept.removeFirst();
    }
    kept.addLast(new LongSummaryStatistics());
    return kept.getLast();
  }

  private static Profile.KernelTime median(KernelProbe kernel, Deque<LongSummaryStatistics> runs) {
    LongSummaryStatistics middle =
        runs.stream()
            .sorted(Comparator.comparingLong(LongSummaryStatistics::getSum))
            .toList()
            .get((runs.size() - 1) / 2);
    return kernel.over(middle.getCount(), middle.getSum());
  }
}
