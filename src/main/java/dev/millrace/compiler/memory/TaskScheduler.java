package dev.millrace.compiler.memory;

import dev.millrace.compiler.task.Block;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;

/**
 * Orders the tasks of each block. It keeps the order that it is given, with two exceptions: a task
 * that frees more memory than it takes runs as soon as it can, and one that could overwrite a
 * buffer waits for that buffer's other readers, which saves a copy.
 */
public final class TaskScheduler {
  private enum Urgency {
    FREES_MEMORY,
    USUAL,
    WOULD_FORCE_A_COPY
  }

  private static final class Entry {
    final Task task;
    final int position;
    final Set<TaskBuffer> reads;
    final List<TaskBuffer> overwrites = new ArrayList<>();
    final List<Entry> successors = new ArrayList<>();
    int waitingFor;
    Urgency urgency = Urgency.USUAL;

    Entry(Task task, int position) {
      this.task = task;
      this.position = position;
      this.reads = new LinkedHashSet<>(task.reads());
    }
  }

  private final Map<TaskBuffer, Entry> writers = new HashMap<>();
  private final Map<TaskBuffer, Set<Entry>> remainingReaders = new HashMap<>();
  private final Map<TaskBuffer, List<Entry>> overwriters = new HashMap<>();
  private final Set<TaskBuffer> results;
  private final NavigableSet<Entry> ready =
      new TreeSet<>(
          Comparator.<Entry, Urgency>comparing(entry -> entry.urgency)
              .thenComparingInt(entry -> entry.position));

  private TaskScheduler(Block block) {
    this.results = new LinkedHashSet<>(block.results());
  }

  public static Block schedule(Block block) {
    return schedule(block, List.of());
  }

  /** Schedules a block whose i-th result would best take the place of {@code replaced.get(i)}. */
  private static Block schedule(Block block, List<TaskBuffer> replaced) {
    TaskScheduler scheduler = new TaskScheduler(block);
    List<Entry> entries =
        scheduler.link(block.tasks().stream().map(TaskScheduler::scheduleNested).toList());
    for (int i = 0; i < replaced.size(); i++) {
      Entry writer = scheduler.writers.get(block.results().get(i));
      if (writer != null) {
        scheduler.noteOverwrite(writer, replaced.get(i));
      }
    }
    return block.withTasks(scheduler.order(entries));
  }

  private static Task scheduleNested(Task task) {
    return task instanceof Task.While loop
        ? new Task.While(
            loop.state(),
            loop.trips(),
            schedule(loop.condition()),
            schedule(loop.body(), loop.state().stream().map(Task.Carried::current).toList()))
        : task.mapBlocks(TaskScheduler::schedule);
  }

  private List<Entry> link(List<Task> tasks) {
    List<Entry> entries = new ArrayList<>();
    Entry lastEffect = null;
    for (Task task : tasks) {
      Entry entry = new Entry(task, entries.size());
      entries.add(entry);
      for (TaskBuffer buffer : entry.reads) {
        remainingReaders.computeIfAbsent(buffer, _ -> new LinkedHashSet<>()).add(entry);
        if (writers.containsKey(buffer)) {
          precede(writers.get(buffer), entry);
        }
      }
      if (task.hasEffect()) {
        if (lastEffect != null) {
          precede(lastEffect, entry);
        }
        lastEffect = entry;
      }
      task.writes().forEach(buffer -> writers.put(buffer, entry));
      task.overwrites().forEach(buffer -> noteOverwrite(entry, buffer));
    }
    return entries;
  }

  private static void precede(Entry first, Entry second) {
    first.successors.add(second);
    second.waitingFor++;
  }

  private void noteOverwrite(Entry entry, TaskBuffer buffer) {
    entry.overwrites.add(buffer);
    overwriters.computeIfAbsent(buffer, _ -> new ArrayList<>()).add(entry);
  }

  private List<Task> order(List<Entry> entries) {
    entries.forEach(this::reconsider);
    List<Task> order = new ArrayList<>();
    while (!ready.isEmpty()) {
      Entry entry = ready.removeFirst();
      entry.waitingFor = -1;
      order.add(entry.task);
      for (TaskBuffer buffer : entry.reads) {
        Set<Entry> readers = readers(buffer);
        readers.remove(entry);
        if (readers.size() <= 1) {
          readers.forEach(this::reconsider);
          overwriters.getOrDefault(buffer, List.of()).forEach(this::reconsider);
        }
      }
      for (Entry successor : entry.successors) {
        successor.waitingFor--;
        reconsider(successor);
      }
    }
    return order;
  }

  private void reconsider(Entry entry) {
    if (entry.waitingFor == 0) {
      ready.remove(entry);
      entry.urgency = urgency(entry);
      ready.add(entry);
    }
  }

  private Urgency urgency(Entry entry) {
    if (entry.overwrites.stream()
        .anyMatch(buffer -> readers(buffer).size() > (entry.reads.contains(buffer) ? 1 : 0))) {
      return Urgency.WOULD_FORCE_A_COPY;
    }
    long freed =
        entry.reads.stream()
            .filter(
                buffer ->
                    writers.containsKey(buffer)
                        && !results.contains(buffer)
                        && readers(buffer).size() == 1)
            .mapToLong(TaskBuffer::bytes)
            .sum();
    long taken = entry.task.writes().stream().mapToLong(TaskBuffer::bytes).sum();
    return freed > taken && !entry.task.hasEffect() ? Urgency.FREES_MEMORY : Urgency.USUAL;
  }

  private Set<Entry> readers(TaskBuffer buffer) {
    return remainingReaders.computeIfAbsent(buffer, _ -> new LinkedHashSet<>());
  }
}
