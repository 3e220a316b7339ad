package dev.millrace.tensor.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The names are spelled as JAX spells them for Flax and Equinox, in HLO and in StableHLO. */
class ParameterNamesTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          layers.0.bias       | 1 | x.1 state__layers___0___bias___value.1 state__layers___10___bias___value.1
          layers/0/bias/value | 1 | x.1 state__layers___0___bias___value.1
          layer_norm.scale    | 0 | model_layer_norm_scale_value.1 x.1
          layers.0.bias       | 1 | params_layers_0__weight.1 params_layers_0__bias.1
          layers.0.bias       | 0 | my_model.layers[0].bias my_model.layers[1].bias
          layers.1.bias       | 1 | state['layers'][0]['bias'].value state['layers'][1]['bias'].value
          Dense_0.kernel      | 0 | variables__params____Dense_0____kernel__.1 x.1
          weight              | 1 | model_bias.1 model_weight.1
          mlp.bias            | 1 | p_layers_0__mlp_bias.1 p_mlp_bias.1
          w                   | 1 | p['a']['w'] p['w']
          w                   | 0 | a['w'] b['c']['w']
          attn.value          | 1 | s['attn']['value']['kernel'].value s['attn']['value'].value
          1                   | 1 | p.layers[1] p.layers[2]
          arg1                | 1 | Arg_0.1 Arg_1.2
          """)
  void findsAParameter(String key, int position, String parameters) {
    assertThat(names(parameters).position(key)).isEqualTo(position);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          w             | a__w__.1 b__w__.1
          bias          | p_layers_0__bias.1 p_layers_1__bias.1
          layers.0.bias | teacher_layers_0__bias.1 my_student_layers_0__bias.1
          a.b.c         | p['a_b']['c'] p['a']['b_c']
          """)
  void refusesAKeyThatCouldMeanTwo(String key, String parameters) {
    assertThat(names(parameters).unusedAmong(List.of(key))).isEmpty();
    assertThatThrownBy(() -> names(parameters).position(key)).hasMessageContaining("more than one");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          w opt_state.mu.w step | opt_state.mu.w step | p__w__.1 x.1
          w mask                | mask                | p__w__.1 attention_mask.1
          enc.bias bias         | bias                | p['enc']['bias'] x
          """)
  void listsWhatACheckpointHasBesides(String keys, String unused, String parameters) {
    assertThat(names(parameters).unusedAmong(List.of(keys.split(" "))))
        .containsExactly(unused.split(" "));
  }

  private static ParameterNames names(String parameters) {
    List<String> names = List.of(parameters.split(" "));
    Shape scalar = ArrayShape.of(ElementType.F32);
    List<Shape> shapes = Collections.nCopies(names.size(), scalar);
    return new ParameterNames(new Signature(names, shapes, scalar, List.of(), List.of()));
  }
}
