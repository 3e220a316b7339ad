package dev.millrace.runtime.profile;

import dev.millrace.status.Profile;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;

/** How long each kernel took in one run of one replica. */
public final class KernelTimes {
  private final Map<KernelProbe, LongSummaryStatistics> nanos = new LinkedHashMap<>();

  public void add(KernelProbe kernel, long time) {
    nanos.computeIfAbsent(kernel, _ -> new LongSummaryStatistics()).accept(time);
  }

  public void clear() {
    nanos.clear();
  }

  public List<Profile.KernelTime> slowestFirst() {
    return nanos.entrySet().stream()
        .map(entry -> entry.getKey().over(entry.getValue().getCount(), entry.getValue().getSum()))
        .sorted(Comparator.comparingDouble(Profile.KernelTime::millis).reversed())
        .toList();
  }
}
