package dev.millrace.server.cluster;

import static java.util.Comparator.comparingLong;

import dev.millrace.engine.store.ModelRecord;
import java.util.Comparator;
import java.util.UUID;
import tools.jackson.databind.json.JsonMapper;

/**
 * Which state of a model a pod has. The greatest is the one that all should have.
 *
 * @param digest of its record, to order those of one revision; empty if the model is deleted
 */
record ModelStamp(long revision, String digest) implements Comparable<ModelStamp> {
  static final ModelStamp NONE = new ModelStamp(-1, "");

  private static final Comparator<ModelStamp> ORDER =
      comparingLong(ModelStamp::revision).thenComparing(ModelStamp::digest);

  static ModelStamp of(ModelRecord record) {
    byte[] json = JsonMapper.shared().writeValueAsBytes(record);
    return new ModelStamp(record.revision(), UUID.nameUUIDFromBytes(json).toString());
  }

  static ModelStamp ofDeletion(long revision) {
    return new ModelStamp(revision, "");
  }

  boolean marksDeletion() {
    return digest.isEmpty();
  }

  boolean follows(ModelStamp other) {
    return compareTo(other) > 0;
  }

  @Override
  public int compareTo(ModelStamp other) {
    return ORDER.compare(this, other);
  }
}
