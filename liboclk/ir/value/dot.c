#include "ir/value/dot.h"

#include "ir/value/rules.h"

bool ir_op_is_dot(ir_op op)
{
    return op >= IR_DOT_I16 && op <= IR_DOT_U8_I8;
}

ir_type ir_dot_field_type(ir_op op, int operand)
{
    return op == IR_DOT_I16 ? IR_I16 : op == IR_DOT_U8 || (op == IR_DOT_U8_I8 && operand == 0) ? IR_U8 : IR_I8;
}

ir_node *ir_dot(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    int lanes = ir_common_lanes(g, (ir_node *[]){a, b}, 2);
    ir_node *args[] = {ir_unsplat(a), ir_unsplat(b)};
    bool is_zero = ir_is_int(a, 0) || ir_is_int(b, 0);
    return ir_splat(g, is_zero ? ir_int(g, IR_I32, 0) : ir_make(g, op, IR_I32, args, 2), lanes);
}

ir_node *ir_word(ir_graph *g, ir_node *const *fields, int count)
{
    int bits = count == 2 ? 16 : 8;
    ir_node *word = ir_int(g, IR_I32, 0);
    for (int k = 0; k < count; k++) {
        ir_node *field = k + 1 < count ? ir_and(g, fields[k], ir_int(g, IR_I32, (1 << bits) - 1)) : fields[k];
        word = ir_or(g, word, ir_binary(g, IR_SHL, field, ir_int(g, IR_I32, (int64_t)k * bits)));
    }
    return word;
}

static bool take_fields(ir_node *part, ir_node **fields, int count)
{
    int bits = count == 2 ? 16 : 8, position = 0;
    if (part->op == IR_OR)
        return take_fields(part->args[0], fields, count) && take_fields(part->args[1], fields, count);
    if (part->op == IR_SHL && part->args[1]->op == IR_CONST && part->args[1]->value.u < 32 &&
        part->args[1]->value.i % bits == 0) {
        position = (int)part->args[1]->value.i / bits;
        part = part->args[0];
    }
    bool fits = part->range.min >= 0 && part->range.max < 1 << bits;
    if (fields[position] || (!fits && position + 1 < count))
        return false;
    fields[position] = part->op == IR_AND && ir_is_int(part->args[1], (1 << bits) - 1) ? part->args[0] : part;
    return true;
}

bool ir_word_fields(const ir_node *word, ir_node **fields, int count)
{
    for (int k = 0; k < count; k++)
        fields[k] = NULL;
    bool is_word = word->op == IR_OR && word->type == IR_I32 && take_fields(word->args[0], fields, count) &&
                   take_fields(word->args[1], fields, count);
    for (int k = 0; k < count; k++)
        is_word = is_word && fields[k];
    return is_word;
}

ir_node *ir_as_words(ir_graph *g, ir_node *narrow)
{
    int lanes = narrow->lanes * ir_type_bytes(narrow->type) / 4;
    return ir_intern(g, &(ir_node){.op = IR_WORDS, .type = IR_I32, .lanes = lanes, .args = &narrow, .arg_count = 1});
}
