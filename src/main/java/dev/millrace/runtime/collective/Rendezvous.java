package dev.millrace.runtime.collective;

import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Where the replicas of one execution meet in collectives. */
public final class Rendezvous {
  private final Waits waits;
  private final Map<Key, Meeting> gathering = new HashMap<>();

  /** Inlining makes copies of a collective, and replicas in different copies still meet. */
  private record Key(Opcode opcode, int collective, List<Integer> group, int repeat) {}

  private static final class Meeting {
    final Map<Integer, Object> contributions = new HashMap<>();
    boolean over;

    List<Integer> missing(List<Integer> group) {
      return group.stream().filter(member -> !contributions.containsKey(member)).toList();
    }
  }

  public Rendezvous(Waits waits) {
    this.waits = waits;
  }

  /**
   * Waits for a whole group. The last member to come does the {@code work} for all, while the
   * others still wait.
   *
   * @return what each member brought, in the order of the group
   */
  public <T> List<T> meet(
      int self,
      int repeat,
      Instruction collective,
      List<Integer> group,
      Class<T> kind,
      T contribution,
      Consumer<List<T>> work) {
    Key key = new Key(collective.opcode(), collective.origin().collective(), group, repeat);
    Meeting meeting;
    boolean last;
    synchronized (waits) {
      meeting = gathering.computeIfAbsent(key, _ -> new Meeting());
      meeting.contributions.put(self, contribution);
      last = meeting.contributions.size() == group.size();
      if (last) {
        gathering.remove(key);
      } else {
        waits.await(self, collective, () -> meeting.missing(group), () -> meeting.over);
      }
    }
    List<T> all = new ArrayList<>(group.size());
    group.forEach(other -> all.add(kind.cast(meeting.contributions.get(other))));
    if (last) {
      work.accept(all);
      waits.update(() -> meeting.over = true);
    }
    return all;
  }
}
