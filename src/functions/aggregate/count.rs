//! count.

use std::ops::Range;

use crate::eval::{CountScratch, EvalContext, FillBlock, Form, FrameCounter, Inputs, Kernel};
use crate::kernels::keyed::KeyStates;
use crate::spec::CheckedCall;

pub fn kernel(call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    call.args.iter().for_each(|arg| inputs.require(arg, Form::Presence));
    Box::new(CountKernel(FrameCounter::default()))
}

struct CountKernel(FrameCounter);

impl Kernel for CountKernel {
    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let mut scratch = CountScratch::default();
        Box::new(move |block, writer| {
            let rows = block.rows();
            writer.values.copy(self.0.count(context, &rows, block.compact(), &mut scratch));
            Ok(())
        })
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        self.0.evict(context, history, &[]);
        Vec::new()
    }

    fn key_states(&mut self) -> Vec<&mut dyn KeyStates> {
        vec![&mut self.0.carried]
    }
}
