// Calls the headers that test_header_decoder.py writes.

#include "embedded_ncnn.hpp"
#include "printing.hpp"
#include "text_ncnn.hpp"

void text() {
    using namespace text_ncnn;
    Model model;
    Tensor<float> logits;
    const Context context{{{1, 5, 32}, counting<float>(5 * 32)}};
    failed("not loaded", Decoder(model, context).feed({1}, logits));
    load(model);
    failed("no context", Decoder(model).feed({1}, logits));

    Decoder one(model, context), other(model, context);
    show("long prompt", one.feed(counting<std::int32_t>(150), logits), logits);
    show("short prompt", other.feed({3, 1, 4}, logits), logits);
    failed("empty", one.feed({}, logits));
    failed("unknown", one.feed({1, 40}, logits));
    failed("negative", one.feed({-1}, logits));
    failed("too long", one.feed(counting<std::int32_t>(11), logits));
    show("step", one.feed({9}, logits), logits);

    Tensor<int> tokens{{0}, {}};
    const auto take_eight = [&](int token) {
        tokens.values.push_back(token);
        return ++tokens.shape[0] < 8;
    };
    show("eight", other.generate({1}, take_eight), tokens);
    tokens = {{0}, {}};
    show("to the end", one.generate(counting<std::int32_t>(7), take_eight), tokens);

    Inputs inputs;
    Outputs outputs;
    inputs.input_ids = {{1, 3}, {3, 1, 4}};
    inputs.memory = context.memory;
    show("run", model.run(inputs, outputs), outputs.logits);
}

void embedded() {
    using namespace embedded_ncnn;
    Model model;
    Tensor<float> logits;
    load(model);
    Decoder decoder(model, {{{1, 5, 32}, counting<float>(5 * 32)}});
    show("all logits", decoder.feed(counting<float>(130 * 32), logits), logits);
    failed("part of a token", decoder.feed({1, 2}, logits));
}

int main() {
    text();
    embedded();
}
