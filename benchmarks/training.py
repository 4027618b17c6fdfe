"""A set of training runs, beside the transformers Trainer on the same model and batches."""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from transformers import Trainer, TrainingArguments
from transformers.trainer_callback import PrinterCallback

from benchmarks.timing import row, timed
from holdsup.engine import InterveneConfig
from holdsup.engine.methods.training import train
from holdsup.engine.methods.training.arms import write_arms
from holdsup.engine.methods.training.intervene import training_workers
from holdsup.parallel import parallel_map

CONFIG, RUNS = InterveneConfig(), 4


def ours(config):
    corpus = write_arms(config)[1][300]
    model = train.new_model(config, corpus.tokenizer.get_vocab_size())
    with tempfile.TemporaryDirectory() as folder:
        *_, losses = train.train(model, corpus.rows, config, Path(folder, "state.pt"), lambda _: None)
    return losses.mean().item()


def side_by_side(configs):
    with parallel_map(ours, configs, training_workers(len(configs), "auto")) as results:
        return [loss for _, loss in results]


def by_trainer(config, folder):
    corpus = write_arms(config)[1][300]
    rows = torch.from_numpy(corpus.rows.astype("int64"))
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=config.rows_per_step,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        learning_rate=config.learning_rate,
        lr_scheduler_type="cosine_with_min_lr",
        lr_scheduler_kwargs={"min_lr_rate": 0.1},
        warmup_steps=train.WARM_UP,
        weight_decay=train.WEIGHT_DECAY,
        adam_beta2=train.BETAS[1],
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        dataloader_pin_memory=False,
    )
    data = [
        {"input_ids": ids, "labels": labels}
        for ids, labels in zip(rows, rows.masked_fill(rows == 0, -100), strict=True)
    ]
    trainer = Trainer(train.new_model(config, corpus.tokenizer.get_vocab_size()), arguments, train_dataset=data)
    trainer.remove_callback(PrinterCallback)
    return trainer.train().training_loss


def run(args, folder):
    configs = [replace(CONFIG, seed=seed) for seed in range(RUNS)]
    one, loss = timed(lambda: by_trainer(configs[0], folder))
    row(f"Trainer, {RUNS} runs in turn (from 1)", one * RUNS, note=f"mean loss {loss:.3f}")
    seconds, losses = timed(lambda: side_by_side(configs))
    row(
        f"holdsup, {RUNS} runs, starting the workers included",
        seconds,
        one * RUNS,
        f"mean loss {sum(losses) / RUNS:.3f}",
    )
