package dev.millrace.engine.model;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;

/** A queue that serves its principals in turn, and each one's items in order. For one thread. */
final class FairQueue<T> {
  private final SequencedMap<String, Deque<T>> lines = new LinkedHashMap<>();
  private final long capacity;
  private int size;

  FairQueue(long capacity) {
    this.capacity = capacity;
  }

  int size() {
    return size;
  }

  /**
   * Adds an item. If that is one too many, gives back the newest of the principal who has most, so
   * that nobody can fill the queue against the others.
   */
  Optional<T> add(String principal, T item) {
    Deque<T> own = lines.computeIfAbsent(principal, _ -> new ArrayDeque<>());
    own.addLast(item);
    if (++size <= capacity) {
      return Optional.empty();
    }
    String loser = principal;
    Deque<T> longest = own;
    for (Map.Entry<String, Deque<T>> line : lines.entrySet()) {
      if (line.getValue().size() > longest.size()) {
        loser = line.getKey();
        longest = line.getValue();
      }
    }
    T newest = longest.getLast();
    remove(loser, newest);
    return Optional.of(newest);
  }

  /** The oldest item of the principal whose turn it is. The queue must not be empty. */
  T take() {
    Map.Entry<String, Deque<T>> line = lines.pollFirstEntry();
    T item = line.getValue().removeFirst();
    size--;
    if (!line.getValue().isEmpty()) {
      lines.putLast(line.getKey(), line.getValue());
    }
    return item;
  }

  boolean remove(String principal, T item) {
    Deque<T> line = lines.get(principal);
    if (line == null || !line.removeLastOccurrence(item)) {
      return false;
    }
    size--;
    if (line.isEmpty()) {
      lines.remove(principal);
    }
    return true;
  }
}
