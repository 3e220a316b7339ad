package dev.millrace.server.cluster.membership;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** One kind of entry in the {@link Directory}. A change is on its way when its method returns. */
public final class Table<V> {
  private final Class<V> type;
  private final Consumer<Collection<String>> announcer;
  private final Map<String, V> own = new ConcurrentHashMap<>();
  private final Map<String, Map<String, V>> byPod = new ConcurrentHashMap<>();
  private final List<Consumer<String>> observers = new CopyOnWriteArrayList<>();

  Table(Class<V> type, Consumer<Collection<String>> announcer) {
    this.type = type;
    this.announcer = announcer;
  }

  /** This pod's entries, as a live view. */
  public Map<String, V> own() {
    return Collections.unmodifiableMap(own);
  }

  /** What the other pods have under a key, by their ids. Some of them may be dead. */
  public Map<String, V> ofOthers(String key) {
    Map<String, V> found = new HashMap<>();
    byPod.forEach(
        (pod, entries) -> {
          V value = entries.get(key);
          if (value != null) {
            found.put(pod, value);
          }
        });
    return found;
  }

  public Set<String> keysOfOthers() {
    return byPod.values().stream().flatMap(entries -> entries.keySet().stream()).collect(toSet());
  }

  public void put(String key, V value) {
    putAll(Map.of(key, value));
  }

  public void putAll(Map<String, V> entries) {
    List<String> changed = new ArrayList<>();
    entries.forEach(
        (key, value) -> {
          if (!value.equals(own.put(key, value))) {
            changed.add(key);
          }
        });
    if (!changed.isEmpty()) {
      announcer.accept(changed);
    }
  }

  public void remove(String key) {
    if (own.remove(key) != null) {
      announcer.accept(List.of(key));
    }
  }

  /** Drops the copy of an entry that its pod can no longer remove. */
  public void forget(String pod, String key) {
    Optional.ofNullable(byPod.get(pod)).ifPresent(entries -> entries.remove(key));
  }

  /** Tells {@code observer} the key of each entry that another pod sends. It must not block. */
  public void observe(Consumer<String> observer) {
    observers.add(observer);
  }

  void forget(String pod) {
    byPod.remove(pod);
  }

  ObjectNode toJson(Set<String> keys) {
    ObjectNode json = JsonMapper.shared().createObjectNode();
    keys.forEach(key -> json.putPOJO(key, own.get(key)));
    return json;
  }

  void receive(String pod, ObjectNode json, boolean whole) {
    Map<String, V> entries = byPod.get(pod);
    if (whole || entries == null) {
      entries = new ConcurrentHashMap<>();
    }
    for (Map.Entry<String, JsonNode> entry : json.properties()) {
      if (entry.getValue().isNull()) {
        entries.remove(entry.getKey());
      } else {
        entries.put(entry.getKey(), JsonMapper.shared().treeToValue(entry.getValue(), type));
      }
    }
    byPod.put(pod, entries);
    observers.forEach(json.propertyNames()::forEach);
  }
}
