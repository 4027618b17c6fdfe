"""A set of training runs, beside the transformers Trainer on the same model and batches."""

import tempfile
from pathlib import Path

import torch
from transformers import Trainer, TrainingArguments
from transformers.trainer_callback import PrinterCallback

from benchmarks.timing import row, timed
from holdsup.engine import InterveneConfig
from holdsup.engine.methods.training import train
from holdsup.engine.methods.training.arms import build_arms
from holdsup.engine.methods.training.intervene import training_workers
from holdsup.engine.methods.training.tokens import SPECIAL_ID
from holdsup.parallel import parallel_map

RUNS = 4
DOSE = 300
NO_LABEL = -100  # the Trainer takes no loss where this is the label


def train_with_holdsup(config):
    """Train one model, and return its mean loss."""
    corpus = build_arms(config).corpora[DOSE]
    model = train.new_model(config, corpus.tokenizer.get_vocab_size())
    with tempfile.TemporaryDirectory() as folder:
        *_, losses = train.train(model, corpus.rows, config, Path(folder, "state.pt"), lambda _: None)
    return losses.mean().item()


def train_side_by_side(configs):
    """Train models in parallel as `intervene` does, and return their mean losses."""
    with parallel_map(train_with_holdsup, configs, training_workers(len(configs), "auto")) as results:
        return [loss for _, loss in results]


def train_with_trainer(config, folder):
    """Train one model with the transformers Trainer, and return its mean loss."""
    corpus = build_arms(config).corpora[DOSE]
    rows = torch.from_numpy(corpus.rows.astype("int64"))
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=config.rows_per_step,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        learning_rate=config.learning_rate,
        lr_scheduler_type="cosine_with_min_lr",
        lr_scheduler_kwargs={"min_lr_rate": 0.1},
        warmup_steps=train.WARM_UP_SHARE,
        weight_decay=train.WEIGHT_DECAY,
        adam_beta2=train.ADAM_BETAS[1],
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        dataloader_pin_memory=False,
    )
    data = [{"input_ids": ids, "labels": ids.masked_fill(ids == SPECIAL_ID, NO_LABEL)} for ids in rows]
    trainer = Trainer(train.new_model(config, corpus.tokenizer.get_vocab_size()), arguments, train_dataset=data)
    trainer.remove_callback(PrinterCallback)
    return trainer.train().training_loss


def run(args, folder):
    """Print the timings."""
    configs = [InterveneConfig(seed=seed) for seed in range(RUNS)]
    one_run_seconds, peer_loss = timed(lambda: train_with_trainer(configs[0], folder))
    peer_seconds = one_run_seconds * RUNS
    row(f"Trainer, {RUNS} runs in turn (from 1)", peer_seconds, note=f"mean loss {peer_loss:.3f}")
    seconds, losses = timed(lambda: train_side_by_side(configs))
    note = f"mean loss {sum(losses) / RUNS:.3f}"
    row(f"holdsup, {RUNS} runs, starting the workers included", seconds, peer_seconds, note=note)
