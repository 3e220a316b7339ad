package dev.millrace.engine.model;

import dev.millrace.Internal;
import dev.millrace.engine.store.Contents;
import dev.millrace.engine.store.EngineStore;
import dev.millrace.engine.store.ModelRecord;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;

/**
 * Copies published models between engines: a small record, and contents by their digests. It checks
 * no access, so it is for peers alone. Models that come from files are not its concern.
 */
@Internal
public final class ModelTransfer {
  /** Another engine's {@link #openContent}. */
  public interface ContentSource {
    InputStream open(String digest) throws IOException;
  }

  private final ModelTable table;
  private final EngineStore store;
  private final Contents contents;

  ModelTransfer(ModelTable table, EngineStore store) {
    this.table = table;
    this.store = store;
    this.contents = store.contents();
  }

  public List<ModelRecord> records() {
    return Stream.concat(
            table.all().stream().flatMap(model -> model.record().stream()),
            table.hidden().values().stream())
        .toList();
  }

  public Optional<ModelRecord> record(String name) {
    return table
        .find(name)
        .flatMap(Model::record)
        .or(() -> Optional.ofNullable(table.hidden().get(name)));
  }

  /** A program or a weight, if it is here. It stays until the stream is closed. */
  public Optional<InputStream> openContent(String digest) throws IOException {
    if (!contents.retainIfPresent(digest)) {
      return Optional.empty();
    }
    AtomicBoolean open = new AtomicBoolean(true);
    try {
      return Optional.of(
          new FilterInputStream(contents.open(digest)) {
            @Override
            public void close() throws IOException {
              if (open.getAndSet(false)) {
                contents.release(List.of(digest));
                super.close();
              }
            }
          });
    } catch (IOException e) {
      contents.release(List.of(digest));
      throw e;
    }
  }

  /**
   * Makes a model what a record says, whatever it was. Fetches and verifies the contents that are
   * missing, loads the serving version, saves, and then switches. If that fails, nothing has
   * changed.
   */
  public void install(ModelRecord record, ContentSource source) {
    table.change(
        Model.checkName(record.name()),
        () -> {
          Optional<Model> before = table.find(record.name());
          if (before.isPresent() && before.get().record().isEmpty()) {
            throw new MillraceException(
                Fault.WRONG_STATE, "the model '" + record.name() + "' is served from files here");
          }
          if (!before.flatMap(Model::record).equals(Optional.of(record))) {
            fetchAndCommit(record, source);
          }
          return record;
        });
  }

  /** The revision at which each name was last deleted, as a live view. */
  public Map<String, Long> deletions() {
    return store.deletions().all();
  }

  /** Deletes a published model, if there is one, as another engine did at a revision. */
  public void remove(String name, long revision) {
    table.change(
        name,
        () -> {
          table.deletePublished(name);
          store.deletions().add(name, revision);
          return name;
        });
  }

  /** Passes each later change and use of a published model through {@code coordinator}. */
  public void coordinateWith(ModelCoordinator coordinator) {
    table.coordinateWith(coordinator);
  }

  private void fetchAndCommit(ModelRecord record, ContentSource source) {
    List<String> held = new ArrayList<>();
    try {
      for (String digest : record.digests()) {
        held.add(contents.retainIfPresent(digest) ? digest : fetch(digest, source));
        if (!held.getLast().equals(digest)) {
          throw new IOException("other bytes came for " + digest);
        }
      }
      table.commit(table.modelOf(record));
    } catch (IOException e) {
      throw store.failure("copy '" + record.name() + "' into", e);
    } finally {
      contents.release(held);
    }
  }

  private String fetch(String digest, ContentSource source) throws IOException {
    try (InputStream in = source.open(digest)) {
      return contents.add(in);
    }
  }
}
