package dev.millrace.engine.model;

import dev.millrace.engine.store.Contents;
import dev.millrace.engine.store.ModelRecord;
import dev.millrace.engine.store.Store;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;

/**
 * Copies published models between engines: a small record, and contents by their digests. It checks
 * no access, so it is for peers alone. Models that come from files are not its concern.
 */
public final class ModelTransfer {
  /** Another engine's {@link #openContent}. */
  public interface ContentSource {
    InputStream open(String digest) throws IOException;
  }

  private final ModelTable table;
  private final Store store;
  private final Contents contents;

  ModelTransfer(ModelTable table, Store store) {
    this.table = table;
    this.store = store;
    this.contents = store.contents();
  }

  public List<ModelRecord> records() {
    return table.all().stream().flatMap(model -> model.record().stream()).toList();
  }

  public Optional<ModelRecord> record(String name) {
    return table.find(name).flatMap(Model::record);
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

  /** Deletes a published model, and says whether there was one. */
  public boolean remove(String name) {
    return table.change(
        name,
        () -> {
          Optional<Model> model = table.find(name).filter(it -> it.record().isPresent());
          model.ifPresent(table::delete);
          return model.isPresent();
        });
  }

  /**
   * Tells {@code observer} the name of each model that has changed or gone, on the thread that
   * changed it. It must not change a model itself.
   */
  public void observe(Consumer<String> observer) {
    table.observe(observer);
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
