package dev.millrace.engine.model;

import dev.millrace.engine.model.ModelServices.HeldWeights;
import dev.millrace.engine.store.VersionRecord;
import java.util.HashMap;
import java.util.Map;

/** Finds the versions whose weights suspended jobs were sharing, also those no model has now. */
final class SavedVersions {
  private final ModelTable table;
  private final ModelServices services;
  private final Map<VersionRecord, Version> orphans = new HashMap<>();

  SavedVersions(ModelTable table, ModelServices services) {
    this.table = table;
    this.services = services;
  }

  HeldWeights hold(VersionRecord record) {
    Version version = table.use(record).orElseGet(() -> useOrphan(record));
    try {
      return new HeldWeights(table.load(version).weights(), version::release);
    } catch (RuntimeException | Error e) {
      version.release();
      throw e;
    }
  }

  /** Lets go of the contents of those that no job uses any more. */
  synchronized void expire() {
    for (Version version : Map.copyOf(orphans).values()) {
      if (!version.isUsed()) {
        orphans.values().remove(version);
        version.unlist();
      }
    }
  }

  private synchronized Version useOrphan(VersionRecord record) {
    Caller nobody = new Caller(ModelServices.NOBODY);
    Version version =
        orphans.computeIfAbsent(
            record,
            _ ->
                new Version(record.number(), new StoredSource(record, nobody, services), services));
    version.use();
    return version;
  }
}
