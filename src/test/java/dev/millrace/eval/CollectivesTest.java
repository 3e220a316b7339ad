package dev.millrace.eval;

import static dev.millrace.eval.Snippets.value;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.eval.random.RandomState;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Route;
import dev.millrace.tensor.Literal;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Replica 1, partition 0 of a grid of two by two, in which device d holds {@code {d, 10 d}}. */
class CollectivesTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          all-reduce(p0), replica_groups={}, to_apply=add                  | f32[2] {2, 20}
          all-reduce(p0), channel_id=1, replica_groups={{0},{1}}, to_apply=add | f32[2] {5, 50}
          all-gather(p0), channel_id=1, replica_groups={{1,0}}, dimensions={0} | f32[8] {2, 20, 3, 30, 0, 0, 1, 10}
          all-gather(p0), channel_id=1, replica_groups={{0,3},{2,1}}, use_global_device_ids=true, dimensions={0} | f32[4] {2, 20, 1, 10}
          reduce-scatter(p0), replica_groups={{0,1}}, dimensions={0}, to_apply=add | f32[1] {20}
          all-to-all(p0), channel_id=1, replica_groups={{0,1}}, dimensions={0} | f32[2] {2, 3}
          collective-permute(p0), channel_id=1, source_target_pairs={{1,0}} | f32[2] {3, 30}
          collective-permute(p0), source_target_pairs={{1,0}}               | f32[2] {0, 0}
          collective-broadcast(p0), channel_id=1, replica_groups={{1,0}}    | f32[2] {3, 30}
          """)
  void groupsFollowTheirMode(String collective, String expected) {
    assertThat(evaluate(value(expected).shape() + " " + collective)).isEqualTo(value(expected));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32[2] all-reduce(p0), replica_groups={{0,1,2}}, to_apply=add | names replica 2, but the execution has 2 replicas
          f32[2] all-reduce(p0), replica_groups={{0}}, to_apply=add     | replica 1 is in none of its replica_groups
          f32[6] all-gather(p0), replica_groups={}, dimensions={0}      | do not fit a group of 2
          """)
  void aModuleForAnotherGridIsRefused(String collective, String message) {
    assertThatThrownBy(() -> evaluate(collective)).hasMessageContaining(message);
  }

  private static Literal evaluate(String collective) {
    Grid grid = new Grid(new DevicePosition(1, 0, 2, 2), new RandomState(0));
    List<Literal> own = Grid.heldBy(grid.position().device());
    return new Evaluator(grid).evaluate(Snippets.module("", "r = " + collective, own).entry(), own);
  }

  private record Grid(DevicePosition position, RandomState random) implements Effects {
    static List<Literal> heldBy(int device) {
      return List.of(value("f32[2] {%d, %d}".formatted(device, 10 * device)));
    }

    @Override
    public List<List<Literal>> exchange(
        Instruction collective, List<Integer> group, List<Literal> operands) {
      return group.stream().map(Grid::heldBy).toList();
    }

    @Override
    public Literal infeed(Instruction infeed) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void outfeed(Instruction outfeed, Literal value) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void send(Instruction send, Route route, Literal value) {
      throw new UnsupportedOperationException();
    }

    @Override
    public Literal receive(Instruction done, Route route) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void checkpoint() {}
  }
}
